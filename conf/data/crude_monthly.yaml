# Monthly WTI crude, 1987-05 to 2020-01, with Brent as its covariate. Comes with the arch package.
name: crude_monthly
unit: USD/bbl
builtin: crude_monthly
target: WTI
