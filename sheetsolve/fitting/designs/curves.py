"""The named curves. Every name in one but x is a coefficient."""

CURVES = {
    "line": "a+b*x",
    "quadratic": "a+b*x+c*x^2",
    "cubic": "a+b*x+c*x^2+d*x^3",
    "logarithm": "a+b*ln(x)",
    "power": "a*x^b",
    "exponential": "a*exp(b*x)",
    "decay": "plateau+span*exp(-k*x)",
    "saturation": "top*(1-exp(-k*x))",
    "double-exponential": "a1*exp(-k1*x)+a2*exp(-k2*x)",
    "michaelis-menten": "Vmax*x/(Km+x)",
    "hill": "Vmax*x^h/(K^h+x^h)",
    "dose-response": "final+(initial-final)/(1+(x/EC50)^h)",
    "logistic": "top/(1+exp(-k*(x-x0)))",
    "gompertz": "top*exp(-exp(-k*(x-x0)))",
    "weibull": "top*(1-exp(-(x/scale)^shape))",
    "gaussian": "base+height*exp(-((x-centre)/width)^2/2)",
    "lorentzian": "base+height/(1+((x-centre)/width)^2)",
    "sine": "mean+amplitude*sin(2*pi*x/period+phase)",
}
