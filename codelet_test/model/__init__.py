"""The records that all layers share."""
