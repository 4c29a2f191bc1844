# Builds the C library with Cargo, and installs it with its headers, a CMake package and a pkg-config file: see docs/c.md.
cmake_minimum_required(VERSION 3.20)

file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(thunkrt VERSION ${version} DESCRIPTION "A task-graph scheduler and tensor runtime for code with a deadline" LANGUAGES C)

include(CMakeDependentOption)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(THUNKRT_COMPILER "Load programs from their source, and not only saved executables" ON)
cmake_dependent_option(THUNKRT_ONNX "Load ONNX models" ON THUNKRT_COMPILER OFF)
option(THUNKRT_JIT "Generate native code when loading" ON)
set(THUNKRT_RUST_TARGET "" CACHE STRING "Rust's name for the machine to build for, if it is not this one")
set(THUNKRT_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
set(THUNKRT_ARCHIVE "" CACHE FILEPATH "A libthunkrt_c.a that Cargo has built already, to take in place of running it")

if(NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  message(FATAL_ERROR "This build needs an ELF system, such as Linux. Elsewhere, run `cargo build --release -p thunkrt-capi`.")
endif()

if(THUNKRT_ARCHIVE)
  set(archive "${THUNKRT_ARCHIVE}")
else()
  find_program(THUNKRT_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(features "")
  foreach(feature compiler onnx jit)
    string(TOUPPER ${feature} name)
    if(THUNKRT_${name})
      list(APPEND features --features ${feature})
    endif()
  endforeach()
  set(target "")
  if(THUNKRT_RUST_TARGET)
    set(target --target ${THUNKRT_RUST_TARGET})
  elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "To cross-compile, set THUNKRT_RUST_TARGET, as in aarch64-unknown-linux-gnu.")
  endif()
  # It is optimised whatever the build type, since an unoptimised kernel meets no deadline. Only an archive is asked for,
  # so Cargo needs no linker for the target.
  cmake_path(APPEND THUNKRT_CARGO_TARGET_DIR "${THUNKRT_RUST_TARGET}" release libthunkrt_c.a OUTPUT_VARIABLE archive)
  add_custom_target(thunkrt_cargo
    COMMAND "${THUNKRT_CARGO}" rustc --locked --release --package thunkrt-capi --crate-type staticlib
            --no-default-features ${features} ${target} --target-dir "${THUNKRT_CARGO_TARGET_DIR}"
    BYPRODUCTS "${archive}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
endif()

# Both libraries are made of one object in which only our own symbols are global. So even the static one can be linked
# beside another library that was written in Rust, and that has its own copy of Rust's runtime. Sections of one name are kept
# apart, so that a program's linker can leave out each by itself.
set(object "${PROJECT_BINARY_DIR}/thunkrt_c.o")
add_custom_command(OUTPUT "${object}"
  COMMAND "${CMAKE_LINKER}" --relocatable --unique --force-group-allocation --strip-debug --whole-archive "${archive}" -o "${object}.all"
  COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=thunkrt_* --remove-section=.llvm* "${object}.all" "${object}"
  COMMAND "${CMAKE_COMMAND}" -E rm "${object}.all"
  DEPENDS "${archive}"
  VERBATIM)
# With this between them, the two libraries do not both make the object in a parallel build.
add_custom_target(thunkrt_object DEPENDS "${object}")
if(TARGET thunkrt_cargo)
  add_dependencies(thunkrt_object thunkrt_cargo)
endif()

add_library(thunkrt SHARED "${object}")
add_library(thunkrt_static STATIC "${object}")
# They are flags, since a plain name could also be that of a target in the project around this one.
set(system_libraries -lpthread -ldl -lm)
foreach(library thunkrt thunkrt_static)
  add_library(thunkrt::${library} ALIAS ${library})
  add_dependencies(${library} thunkrt_object)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME thunkrt_c LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_compile_features(${library} INTERFACE cxx_std_17)
  target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()
target_link_options(thunkrt PRIVATE LINKER:--gc-sections LINKER:--no-undefined LINKER:-z,now)
target_link_options(thunkrt_static INTERFACE LINKER:--gc-sections)

# Before 1.0, each minor version may break the interface.
if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(soversion 0.${PROJECT_VERSION_MINOR})
  set(compatibility SameMinorVersion)
else()
  set(soversion ${PROJECT_VERSION_MAJOR})
  set(compatibility SameMajorVersion)
endif()
set_target_properties(thunkrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${soversion})

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/thunkrt")
install(TARGETS thunkrt thunkrt_static EXPORT thunkrt)
install(FILES include/thunkrt.h include/thunkrt.hpp TYPE INCLUDE)
install(FILES ../LICENSE TYPE DOC)
install(EXPORT thunkrt NAMESPACE thunkrt:: FILE thunkrt-targets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(thunkrt-config-version.cmake COMPATIBILITY ${compatibility})
install(FILES cmake/thunkrt-config.cmake "${PROJECT_BINARY_DIR}/thunkrt-config-version.cmake" DESTINATION "${package_dir}")

# The pkg-config file finds everything from its own place, so that the prefix can be moved.
file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN system_libraries " " system_flags)
configure_file(cmake/thunkrt.pc.in thunkrt.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/thunkrt.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
