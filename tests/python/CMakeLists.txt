if(SHARDEAL_PYTHON)
  shardeal_add_pytests(python)
endif()
