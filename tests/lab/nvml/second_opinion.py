"""Prints what NVIDIA's own Python bindings read from libnvidia-ml.so.1, as JSON."""

import ctypes
import json

import pynvml

pynvml.nvmlInit()
gpus = []
for index in range(pynvml.nvmlDeviceGetCount()):
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    fabric = pynvml.c_nvmlGpuFabricInfo_v3_t()
    pynvml.nvmlDeviceGetGpuFabricInfoV(handle, ctypes.byref(fabric))
    platform = pynvml.c_nvmlPlatformInfo_v2_t()
    pynvml.nvmlDeviceGetPlatformInfo(handle, ctypes.byref(platform))
    field = pynvml.NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS
    recoveries = pynvml.nvmlDeviceGetFieldValues(handle, [(field, link) for link in range(18)])
    gpus.append(
        {
            "name": pynvml.nvmlDeviceGetName(handle),
            "cluster": bytes(fabric.clusterUuid).hex(),
            "clique": fabric.cliqueId,
            "mask": fabric.healthMask,
            "summary": fabric.healthSummary,
            "serial": platform.chassisSerialNumber,
            "tray": bytes(platform)[type(platform).trayIndex.offset],
            "recoveries": [value.value.ullVal for value in recoveries],
        }
    )
print(json.dumps(gpus))
