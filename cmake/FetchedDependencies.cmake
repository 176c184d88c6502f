# Random123 and libcsv are in neither conda-forge nor most module trees, so whichever is not installed is downloaded.
# The archives are the upstream sources of Debian's packages, with the hashes from Debian's signed package index.
include(CheckIncludeFile)
include(FetchContent)
set(SYMSWEEP_SOURCE_MIRROR "" CACHE STRING "A directory or URL with the archives of Random123 and libcsv")

# Sets `prefix`_INCLUDE_DIR and `prefix`_IS_USABLE. CMake also searches /usr/include, which conda's GCC cannot use.
function(symsweep_find_header prefix header)
  find_path(${prefix}_INCLUDE_DIR ${header})
  if(${prefix}_INCLUDE_DIR)
    set(CMAKE_REQUIRED_INCLUDES ${${prefix}_INCLUDE_DIR})
    check_include_file(${header} ${prefix}_IS_USABLE)
  endif()
endfunction()

# Sets `name`_SOURCE_DIR. snapshot.debian.org keeps each file under its SHA-1 after the package pool has dropped it.
macro(symsweep_fetch_source name directory file sha1 sha256)
  if(SYMSWEEP_SOURCE_MIRROR)
    set(urls ${SYMSWEEP_SOURCE_MIRROR}/${file})
  else()
    set(urls https://deb.debian.org/debian/pool/main/${directory}/${file} https://snapshot.debian.org/file/${sha1})
  endif()
  message(STATUS "${name} is not installed; fetching ${file}")
  FetchContent_Declare(${name} URL ${urls} URL_HASH SHA256=${sha256} DOWNLOAD_NAME ${file} INACTIVITY_TIMEOUT 30)
  FetchContent_MakeAvailable(${name})
endmacro()

symsweep_find_header(RANDOM123 Random123/philox.h)
set(random123_include_directory ${RANDOM123_INCLUDE_DIR})
if(NOT RANDOM123_IS_USABLE)
  symsweep_fetch_source(random123 libr/librandom123 librandom123_1.14.0+dfsg.orig.tar.xz
    2fae5adfd7a7e2c8eaf824f7d23f3a5e0cc34db4 0ed9bf1de7732303f35529ff9b42b0ab84e1fbeaad8ba97768440d8e2b109e87)
  set(random123_include_directory ${random123_SOURCE_DIR}/include)
endif()
symsweep_add_dependency(random123 INCLUDE_DIRECTORIES ${random123_include_directory} HEADERS Random123/philox.h)

symsweep_find_header(CSV csv.h)
find_library(CSV_LIBRARY csv)
if(CSV_IS_USABLE AND CSV_LIBRARY)
  symsweep_add_dependency(csv LIBRARIES ${CSV_LIBRARY} INCLUDE_DIRECTORIES ${CSV_INCLUDE_DIR} HEADERS csv.h)
else()
  symsweep_fetch_source(libcsv libc/libcsv libcsv_3.0.3+dfsg.orig.tar.gz
    ad39270350cedf18aa43a4e4f689cd5f46c0c403 06fddfaca720a4be7603bad63eb1833bca5b6c5a69b42b1c518a02cda2a73aef)
  add_library(fetched_csv STATIC ${libcsv_SOURCE_DIR}/libcsv.c)
  symsweep_add_dependency(csv LIBRARIES fetched_csv INCLUDE_DIRECTORIES ${libcsv_SOURCE_DIR} HEADERS csv.h)
endif()
