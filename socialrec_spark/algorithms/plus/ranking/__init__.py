"""The half of SPMFPlus that ranks items by how likely a user is to pick and like them."""
