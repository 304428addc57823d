"""Why a row has no plan."""
