"""The public calls, which put the layers together. `evoact` itself exports them."""
