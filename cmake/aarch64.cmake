# Cross-builds for 64-bit Arm with Clang and Debian's cross C library. The environment variable ARM64_ROOT names a
# directory with the target's libraries; without it they are those installed as PACKAGE:arm64.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_LINKER_TYPE LLD)

set(ARM64_ROOT "$ENV{ARM64_ROOT}" CACHE PATH "The target's root directory")
set(arm64_libraries ${ARM64_ROOT}/usr/lib/aarch64-linux-gnu)
set(arm64_search ${arm64_libraries}:${arm64_libraries}/openblas-pthread)
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${ARM64_ROOT}")
set(ENV{PKG_CONFIG_LIBDIR} ${arm64_libraries}/pkgconfig:${arm64_libraries}/openblas-pthread/pkgconfig)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${arm64_search})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu
    -E LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib:${arm64_search})
