"""What a shop may change."""

SIGNATURE = "The help desk"
