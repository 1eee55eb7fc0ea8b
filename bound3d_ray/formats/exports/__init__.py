"""Labels in the formats that other tools open."""
