"""Sessions and studies: their steps, the cache and the results folder."""
