# Daily WTI crude, 1986 to 2019. Comes with the arch package.
name: wti_daily
unit: USD/bbl
builtin: wti_daily
