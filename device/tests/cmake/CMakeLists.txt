# Builds the POSIX example as a user of the CMake package would.
cmake_minimum_required(VERSION 3.13)
project(posix_tls LANGUAGES C)
add_subdirectory(../.. priviot)
add_executable(posix_tls ../../examples/posix_tls/main.c)
target_include_directories(posix_tls PRIVATE ../../examples/Greenhouse)
target_compile_options(posix_tls PRIVATE -Wall -Wextra -Werror)
target_link_libraries(posix_tls priviot::priviot mbedtls mbedx509 mbedcrypto)
