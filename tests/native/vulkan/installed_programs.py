"""Short runs of Vulkan programs that a distribution installs."""

_GSTREAMER = (
    "gst-launch-1.0 -q videotestsrc num-buffers=10 ! video/x-raw,width=64,height=64 "
    "! vulkanupload ! vulkancolorconvert ! vulkansink"
)
_MPV = (
    "mpv --no-config --really-quiet --vo=gpu --gpu-api=vulkan --ao=null --frames=10 "
    "av://lavfi:testsrc=s=64x64"
)


def _ffmpeg(filters):
    graph = f"format=rgba,hwupload,{filters},hwdownload,format=rgba"
    source = "-f lavfi -i testsrc=s=64x64:d=0.2"
    return f"ffmpeg -nostdin -v error -init_hw_device vulkan {source} -vf {graph} -f crc -".split()


INSTALLED = {
    "vkcube": ["vkcube", "--c", "10", "--width", "64", "--height", "64"],
    "ffmpeg": _ffmpeg("hflip_vulkan"),
    "libplacebo": _ffmpeg("libplacebo=w=32:h=32"),
    "glmark2": ["glmark2", "--validate", "-b", "build", "-b", "texture"],
    "GStreamer": _GSTREAMER.split(),
    "mpv": _MPV.split(),
    "GTK4": ["gtk4-demo", "--autoquit", "--run=spinner"],
}
SETTINGS = {
    "MESA_LOADER_DRIVER_OVERRIDE": "zink",
    "GALLIUM_DRIVER": "zink",
    "LIBGL_ALWAYS_SOFTWARE": "1",
    "GSK_RENDERER": "vulkan",
    "WGPU_BACKEND_TYPE": "Vulkan",
}


def results_in(output):
    """Leave out the lines that name the device."""
    return [line for line in output.splitlines() if "GL_" not in line]
