# Defines dep::cupti if CUPTI's headers are found. GPUWHY_CUPTI_INCLUDE names their folder, and
# -DGPUWHY_TRACE=OFF builds as a machine without them does.
option(GPUWHY_TRACE "Build the library for `run --trace`, if CUPTI's headers are found" ON)

set(tools ${PROJECT_SOURCE_DIR}/.tools)
if(DEFINED ENV{GPUWHY_TOOLS})
  set(tools $ENV{GPUWHY_TOOLS})
endif()
set(roots ${tools}/cupti ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda ENV CONDA_PREFIX)
set(suffixes include extras/CUPTI/include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(GPUWHY_CUPTI_INCLUDE cupti_activity.h HINTS ${roots} PATH_SUFFIXES ${suffixes})
# CUPTI's headers include these, which come in other packages.
find_path(GPUWHY_CUDA_INCLUDE cuda.h HINTS ${GPUWHY_CUPTI_INCLUDE} ${roots}
          PATH_SUFFIXES ${suffixes})

if(GPUWHY_TRACE AND GPUWHY_CUPTI_INCLUDE AND EXISTS ${GPUWHY_CUDA_INCLUDE}/crt/host_defines.h)
  add_library(dep::cupti INTERFACE IMPORTED)
  set_target_properties(dep::cupti PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${GPUWHY_CUPTI_INCLUDE};${GPUWHY_CUDA_INCLUDE}")
elseif(GPUWHY_TRACE)
  message(NOTICE "CUPTI's headers are missing, so `run --trace` is left out. `make trace` adds it.")
endif()
