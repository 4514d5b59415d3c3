# Dataset A of Pan et al. (2024): the settlement price of Dalian's main iron ore contract.
name: iron_ore_daily
unit: CNY/t
find: [dce_iron_ore_daily*, 铁矿石主连*]
obtain: >-
  Export the daily bars of the Dalian Commodity Exchange's main continuous iron ore contract
  (铁矿石主连), with the settlement price, from a broker's terminal
target: 结算
close: 收盘价
covariates: none
since: "2014-01-01"
until: "2023-06-30"
# Default lags: a day for Singapore, which settles after Dalian closes; weekly release for the yuan.
with:
  - name: SGX iron ore
    find: [investing_iron_ore_62_daily*, Iron ore fines 62*Historical Data*]
    obtain: >-
      Download the daily history of "Iron ore fines 62% Fe CFR Futures" from Investing.com
    columns: Price
  - find: ["*DEXCHUS*"]
    download: fred:DEXCHUS
split: 0.8
modes: 5
