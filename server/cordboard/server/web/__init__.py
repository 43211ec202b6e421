"""HTTP: the API, the console and the browser phone."""
