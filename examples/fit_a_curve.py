"""A curve from plain data: rank some named curves, then fit an equation of your own."""

import sheetsolve

rates = {
    "S": [5, 10, 20, 30, 45, 60, 80, 100, 130, 160],
    "v": [2.9, 4.6, 9.8, 11.7, 17.0, 18.3, 22.9, 23.6, 27.6, 28.5],
}

curves = ["line", "power", "saturation", "michaelis-menten", "hill"]
for curve in sheetsolve.regress(rates, "v", "S", curve=curves, write=False).ranking:
    print(f"{curve.name}: {curve.equation}, weight {curve.weight:.0%}")

result = sheetsolve.regress(
    rates, "v", equation="Vmax*S/(Km+S)", subject_to="Km>=0", predict={"S": 70}, write=False
)
for name, value in result.fit.coefficients.items():
    low, high = result.fit.confidence_intervals[name]
    print(f"{name} = {value:.1f} ({low:.1f} to {high:.1f})")
low, high = result.predictions[0].prediction_interval
print(f"One new run at S = 70: {low:.1f} to {high:.1f}")
