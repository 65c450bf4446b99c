cmake_minimum_required(VERSION 3.16)
project(divtrack_ros)

set(message_packages builtin_interfaces geometry_msgs std_msgs vision_msgs)
foreach(package ament_cmake ament_cmake_python rosidl_default_generators ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/TrackedObject.msg srv/InitTarget.srv srv/StopTarget.srv
  DEPENDENCIES ${message_packages})

# CMake refuses to export a path inside the source tree, which is where NumPy's headers are when .venv/ is here.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
endif()

# The generator owns a Python package of the same name. Replace its empty __init__.py and install beside it.
configure_file(${PROJECT_NAME}/__init__.py
  "${CMAKE_CURRENT_BINARY_DIR}/rosidl_generator_py/${PROJECT_NAME}/__init__.py" COPYONLY)
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${python_dir}/${PROJECT_NAME}" PATTERN "__pycache__" EXCLUDE)

# One script serves every node: it runs the module that has its name.
foreach(node tracker_node camera_node demo_node viewer_node follower_node)
  install(PROGRAMS scripts/run_node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
