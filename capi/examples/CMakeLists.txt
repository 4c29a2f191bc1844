# A project that uses an installed thunkrt: cmake -S capi/examples -B build-examples -D CMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(thunkrt_examples C CXX)

find_package(thunkrt 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(smooth smooth.c)
target_link_libraries(smooth PRIVATE thunkrt::thunkrt_static)

add_executable(controller controller.cpp)
target_link_libraries(controller PRIVATE thunkrt::thunkrt Threads::Threads)

add_executable(mixer mixer.cpp)
target_link_libraries(mixer PRIVATE thunkrt::thunkrt)
target_compile_options(mixer PRIVATE -fno-exceptions)
