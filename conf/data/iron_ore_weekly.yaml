# Dataset B of Pan et al. (2024): each week's last price of Singapore's 62% iron ore future.
name: iron_ore_weekly
unit: USD/t
find: [investing_iron_ore_62_daily*, Iron ore fines 62*Historical Data*]
obtain: >-
  Download the daily history of "Iron ore fines 62% Fe CFR Futures" from Investing.com
target: Price
covariates: none
since: "2014-01-01"
until: "2023-06-30"
resample: weekly:last
# Default lags: a day for Dalian, which closes at another hour; weekly release for the yuan.
with:
  - name: DCE iron ore
    find: [dce_iron_ore_daily*, 铁矿石主连*]
    obtain: >-
      Export the daily bars of the Dalian Commodity Exchange's main continuous iron ore contract
      (铁矿石主连), with the settlement price, from a broker's terminal
    columns: 结算
  - find: ["*DEXCHUS*"]
    download: fred:DEXCHUS
split: 0.7
modes: 6
