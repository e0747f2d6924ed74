// Polars and Arrow objects, through Arrow's C stream interface.
#include <cfloat>
#include <cstring>
#include <string_view>

#include "bindings/table.hpp"

namespace linreg {
namespace {

// The layouts that the interface fixes.
struct Schema {
  const char *format, *name, *metadata;
  int64_t flags, child_count;
  Schema** children;
  Schema* dictionary;
  void (*release)(Schema*);
  void* private_data;
};

struct Chunk {
  int64_t length, null_count, offset, buffer_count, child_count;
  const void** buffers;  // for numbers: a bit per valid row, or null; then the values
  Chunk** children;
  Chunk* dictionary;
  void (*release)(Chunk*);
  void* private_data;
};

struct Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Chunk*);
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* private_data;
};

// All that was exported, and the columns that had to be copied.
struct Export {
  Export() = default;
  Export(const Export&) = delete;
  ~Export() {
    for (Chunk& chunk : chunks) chunk.release(&chunk);
    if (schema.release) schema.release(&schema);
  }

  py::object capsule;  // which owns the stream
  Stream* stream = nullptr;
  Schema schema{};
  std::vector<Chunk> chunks;
  std::vector<std::unique_ptr<char[]>> copies;
};

bool has_nulls(const Chunk& chunk) { return chunk.null_count != 0 && chunk.buffers[0]; }

bool bit_at(const void* bits, Index i) {
  return static_cast<const unsigned char*>(bits)[i / 8] >> (i % 8) & 1;
}

// Column `child` of a frame, or with -1 a series. It is read in place if it is one chunk without
// nulls, of a type that the kernels take.
template <class Element>
Column column_of(Export& data, Index child, Index rows) {
  constexpr bool kFloat = std::is_floating_point_v<Element>;
  constexpr Index kSize = sizeof(Element);
  const double epsilon = !kFloat ? 0 : kSize == 8 ? DBL_EPSILON : FLT_EPSILON;
  const auto locate = [&](const Chunk& chunk) {
    const Chunk* own = child < 0 ? &chunk : chunk.children[child];
    return std::pair{own, static_cast<Index>(own->offset + (child < 0 ? 0 : chunk.offset))};
  };
  const auto [only, start] = locate(data.chunks.front());
  if (kSize >= 4 && std::is_signed_v<Element> && data.chunks.size() == 1 && !has_nulls(*only)) {
    const Type type = kFloat ? (kSize == 8 ? Type::float64 : Type::float32)
                             : (kSize == 8 ? Type::int64 : Type::int32);
    return {static_cast<const char*>(only->buffers[1]) + start * kSize, kSize, type, epsilon,
            nullptr};
  }
  using Copy = std::conditional_t<(kSize < 4 || std::is_same_v<Element, float>), float, double>;
  char* const copy =
      data.copies.emplace_back(new char[static_cast<std::size_t>(rows) * sizeof(Copy)]).get();
  Copy* out = reinterpret_cast<Copy*>(copy);
  for (const Chunk& chunk : data.chunks) {
    const auto [own, first] = locate(chunk);
    const char* const values = static_cast<const char*>(own->buffers[1]);
    const bool nullable = has_nulls(*own);
    for (Index i = first; i < first + chunk.length; ++i) {
      double value =
          std::is_same_v<Element, bool> ? bit_at(values, i) : read<Element>(values + i * kSize);
      if (std::is_same_v<Element, uint64_t> && value >= 0x1p53) value = HUGE_VAL;  // as for int64
      *out++ = static_cast<Copy>(nullable && !bit_at(own->buffers[0], i) ? NAN : value);
    }
  }
  return {copy, sizeof(Copy), sizeof(Copy) == 8 ? Type::float64 : Type::float32, epsilon, nullptr};
}

using Reader = Column (*)(Export&, Index, Index);

// Null unless the column holds plain numbers. Metadata may give them another meaning.
Reader reader_for(const Schema& column) {
  static constexpr std::pair<std::string_view, Reader> kReaders[] = {
      {"g", column_of<double>},   {"f", column_of<float>},    {"l", column_of<int64_t>},
      {"i", column_of<int32_t>},  {"s", column_of<int16_t>},  {"c", column_of<int8_t>},
      {"L", column_of<uint64_t>}, {"I", column_of<uint32_t>}, {"S", column_of<uint16_t>},
      {"C", column_of<uint8_t>},  {"b", column_of<bool>}};
  if (column.dictionary || (column.metadata && load<int32_t>(column.metadata) > 0)) return nullptr;
  for (const auto& [format, reader] : kReaders) {
    if (format == column.format) return reader;
  }
  return nullptr;
}

// Other exporters have an index that must be checked, or can be read only once.
bool is_polars_or_arrow(py::handle type) {
  const py::object module = LINREG_FIELD(type, "__module__");
  const char* const name = PyUnicode_Check(module.ptr()) ? PyUnicode_AsUTF8(module.ptr()) : "";
  return name && (std::strncmp(name, "polars.", 7) == 0 || std::strcmp(name, "pyarrow.lib") == 0);
}

// Null unless the object exports a stream, whose schema it then has read.
std::shared_ptr<Export> open_stream(py::handle given) {
  static PyObject* const exporter = PyUnicode_InternFromString("__arrow_c_stream__");
  const py::handle type = py::type::handle_of(given);
  const PySequenceMethods* const sequence = Py_TYPE(given.ptr())->tp_as_sequence;
  if (!sequence || !sequence->sq_length || !is_polars_or_arrow(type) ||
      !PyObject_HasAttr(type.ptr(), exporter)) {
    return nullptr;
  }
  const auto data = std::make_shared<Export>();
  data->capsule = steal(PyObject_CallMethodNoArgs(given.ptr(), exporter));
  data->stream =
      static_cast<Stream*>(PyCapsule_GetPointer(data->capsule.ptr(), "arrow_array_stream"));
  if (!data->stream) throw py::error_already_set();
  return data->stream->get_schema(data->stream, &data->schema) == 0 ? data : nullptr;
}

// The number of rows, or 0 on a failure.
Index read_chunks(Export& data) {
  for (Index rows = 0;; rows += data.chunks.back().length) {
    Chunk chunk{};
    if (data.stream->get_next(data.stream, &chunk) != 0) return 0;
    if (!chunk.release) return rows;
    data.chunks.push_back(chunk);
  }
}

}  // namespace

std::shared_ptr<void> read_arrow_text(py::handle series, std::vector<TextChunk>& chunks) {
  const std::shared_ptr<Export> data = open_stream(series);
  const std::string_view format = data ? data->schema.format : "";
  if ((format != "u" && format != "U" && format != "vu") || !read_chunks(*data)) return nullptr;
  using Layout = TextChunk::Layout;
  const Layout layout = format == "u"   ? Layout::offsets32
                        : format == "U" ? Layout::offsets64
                                        : Layout::views;
  for (const Chunk& chunk : data->chunks) {
    chunks.push_back({layout, chunk.length, chunk.offset, chunk.buffers, has_nulls(chunk)});
  }
  return data;
}

bool read_arrow(Argument& argument, std::vector<Column>& columns) {
  static PyObject* const column_list = PyUnicode_InternFromString("columns");
  const py::handle type = py::type::handle_of(argument.given);
  const std::shared_ptr<Export> data = open_stream(argument.given);
  if (!data) return false;

  const Schema& schema = data->schema;
  const bool is_frame = std::strcmp(schema.format, "+s") == 0;
  if (is_frame && !PyObject_HasAttr(type.ptr(), column_list)) return false;  // a series of structs
  argument.ndim = 1 + is_frame;
  argument.width = is_frame ? schema.child_count : 1;
  const auto field = [&](Index j) { return is_frame ? schema.children[j] : &schema; };
  py::tuple names(argument.width);
  for (Index j = 0; j < argument.width; ++j) {
    if (!reader_for(*field(j))) return false;
    names[static_cast<std::size_t>(j)] = py::str(field(j)->name ? field(j)->name : "");
  }
  if (is_frame && py::len(steal(PyFrozenSet_New(names.ptr()))) < names.size()) return false;
  if (is_frame || (schema.name && *schema.name)) argument.names = names;

  if (!(argument.rows = read_chunks(*data))) return false;
  for (Index j = 0; j < argument.width; ++j) {
    columns.push_back(reader_for(*field(j))(*data, is_frame ? j : -1, argument.rows));
  }
  argument.memory = data;
  return true;
}

}  // namespace linreg
