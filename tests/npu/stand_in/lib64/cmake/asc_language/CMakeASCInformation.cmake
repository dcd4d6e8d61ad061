# As little as the oldest supported CANN supplies: no architecture, standard or optimisation.
set(CMAKE_ASC_OUTPUT_EXTENSION .o)
set(CMAKE_INCLUDE_FLAG_ASC -I)
set(CMAKE_ASC_COMPILE_OBJECT
    "<CMAKE_ASC_COMPILER> -fPIC <FLAGS> <DEFINES> <INCLUDES> -c <SOURCE> -o <OBJECT>")
set(CMAKE_ASC_CREATE_SHARED_LIBRARY
    "<CMAKE_ASC_COMPILER> -shared <OBJECTS> <LINK_FLAGS> <LINK_LIBRARIES> -o <TARGET>")
