"""Every method on two small data sets. The plots go to example_plots/."""

from pathlib import Path

import matplotlib
import numpy as np

import linreg_fast as lf
from linreg_fast import plot

matplotlib.use("agg")
FOLDER = Path("example_plots")


def save(axes: plot.Axes, name: str) -> None:
    FOLDER.mkdir(exist_ok=True)
    axes.figure.savefig(FOLDER / f"{name}.png", dpi=90)


def age_and_weight() -> None:
    people = np.genfromtxt(Path(__file__).with_name("age_weight.csv"), delimiter=",", names=True)
    age, weight = people["age"], people["weight"]
    print("Weight (kg) by age (years), 20 people")

    line = lf.fit_line(age, weight)
    print(
        f"  fit_line              a = {line.slope:.6f}  b = {line.intercept:.6f}"
        f"  RMSE {line.mse**0.5:.1f} kg"
    )
    print(f"  through the origin    a = {lf.fit_line(age, weight, intercept=False).slope:.6f}")
    ridge = lf.ridge(age, weight, alpha=1, penalize_intercept=True)
    print(f"  ridge, alpha 1        a = {ridge.coef[0]:.6f}  b = {ridge.intercept:.6f}")
    for update in "simultaneous", "sequential":
        descent = lf.gradient_descent(
            age, weight, learning_rate=0.001, init=(-20, 0), tol=0.01, update=update, history=True
        )
        print(
            f"  {update + ' descent':22}a = {descent.coef[0]:.6f}  b = {descent.intercept:.6f}"
            f"  {descent.n_iter:,} steps"
        )
    try:
        lf.gradient_descent(age, weight, learning_rate=0.01)
    except lf.DivergenceError as error:
        print(f"  {error}")

    axes = plot.fit(line, age, weight)
    axes.set(xlabel="age (years)", ylabel="weight (kg)")
    save(axes, "line")
    save(plot.loss_surface(age, weight, descent), "loss_surface")
    save(plot.loss_surface(age, weight, descent, kind="contour"), "loss_contours")
    save(plot.history(descent), "history")


def two_features() -> None:
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (100, 2))
    y = 1 + X @ [2, 3] + rng.standard_normal(100)
    print("\ny = 1 + 2 x0 + 3 x1 + noise, 100 points")

    fits = {
        "ols": lf.ols(X, y),
        "ridge, alpha 1": lf.ridge(X, y, alpha=1, penalize_intercept=True),
        "ridge_cv": lf.ridge_cv(X, y),
        "gradient_descent": lf.gradient_descent(X, y),
        "Accumulator": lf.Accumulator().update(X[:50], y[:50]).update(X[50:], y[50:]).fit(),
    }
    for name, fit in fits.items():
        loss = lf.mse(X, y, fit.coef, fit.intercept)
        print(f"  {name:22}coef {fit.coef.round(4)}  intercept {fit.intercept:.4f}  MSE {loss:.4f}")
    print(f"\n{fits['ols'].summary()}")

    save(plot.fit(fits["ols"], X, y), "plane")
    save(plot.residuals(fits["ols"], X, y), "residuals")
    save(plot.ridge_cv(fits["ridge_cv"]), "ridge_cv")


if __name__ == "__main__":
    age_and_weight()
    two_features()
    print(f"\nThe plots are in {FOLDER}/")
