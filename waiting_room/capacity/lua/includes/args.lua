local args = cmsgpack.unpack(ARGV[1])
