# Defines thunkrt::thunkrt, the shared library, and thunkrt::thunkrt_static.
include("${CMAKE_CURRENT_LIST_DIR}/thunkrt-targets.cmake")
