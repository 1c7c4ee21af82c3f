// NVRTC has built in all that device code can use from this header.
