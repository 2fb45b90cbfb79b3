"""Sources of stamped frames: a ZED, a UVC camera, a video or a folder of images."""
