"""An experiment from its configuration to its record, and the commands that reuse its stages."""
