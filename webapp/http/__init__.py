"""Between the network and Flask: what keeps slow clients and slow requests from holding up events."""
