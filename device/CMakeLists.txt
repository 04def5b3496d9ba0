cmake_minimum_required(VERSION 3.13)

file(GLOB sources ${CMAKE_CURRENT_LIST_DIR}/src/*.c ${CMAKE_CURRENT_LIST_DIR}/src/*.S
     ${CMAKE_CURRENT_LIST_DIR}/src/storage/*.c)

if(ESP_PLATFORM)
  idf_component_register(SRCS ${sources} INCLUDE_DIRS src REQUIRES esp_partition
                         PRIV_REQUIRES nvs_flash)
  return()
endif()

project(priviot VERSION 0.2.0 LANGUAGES C)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  enable_language(ASM)
  # The assembly files choose their chip by the compiler's macros, so they need its flags.
  if(NOT CMAKE_ASM_FLAGS)
    set(CMAKE_ASM_FLAGS "${CMAKE_C_FLAGS}")
  endif()
else()
  list(FILTER sources EXCLUDE REGEX "\\.S$")
  add_compile_definitions(PRIVIOT_PORTABLE)
endif()

add_library(priviot STATIC ${sources})
add_library(priviot::priviot ALIAS priviot)
target_compile_features(priviot PUBLIC c_std_99)
target_include_directories(priviot PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/src>
                                          $<INSTALL_INTERFACE:include>)
if(TARGET hardware_flash)
  target_compile_definitions(priviot PRIVATE PRIVIOT_PICO_SDK)
  target_link_libraries(priviot PRIVATE hardware_flash hardware_sync)
endif()

# Compiled as part of the firmware, which brings FreeRTOS and its configuration.
add_library(priviot_freertos INTERFACE)
add_library(priviot::freertos ALIAS priviot_freertos)
target_sources(priviot_freertos INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/freertos/priviot_pipeline.c)
target_include_directories(priviot_freertos INTERFACE freertos)
target_link_libraries(priviot_freertos INTERFACE priviot)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  install(TARGETS priviot EXPORT priviot ARCHIVE DESTINATION lib)
  install(FILES src/priviot.h DESTINATION include)
  install(EXPORT priviot NAMESPACE priviot:: FILE priviot-config.cmake
          DESTINATION lib/cmake/priviot)
endif()
