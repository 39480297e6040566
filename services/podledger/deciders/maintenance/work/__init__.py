"""The phases of a started request, and the writes behind them."""
