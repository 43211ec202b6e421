"""Browser calls. aiortc runs in a gateway process, which passes their audio on as loopback RTP."""
