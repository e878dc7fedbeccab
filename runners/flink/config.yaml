# Only this machine can reach the cluster.
jobmanager.rpc.address: localhost
jobmanager.bind-host: localhost
taskmanager.host: localhost
taskmanager.bind-host: localhost
rest.address: localhost
rest.bind-address: localhost

# With Beam among the cluster's own jars, its Python workers are kept between stages.
classloader.resolve-order: parent-first

# Flink retries nothing by default. A lost worker costs an attempt for each stage that it held.
restart-strategy.type: exponential-delay
restart-strategy.exponential-delay.attempts-before-reset-backoff: 10
restart-strategy.exponential-delay.initial-backoff: 500ms
restart-strategy.exponential-delay.max-backoff: 1s
heartbeat.interval: 2s

# Our elements are large and mostly hashes, which do not compress, and so few slots need no sorting.
taskmanager.network.compression.codec: NONE
taskmanager.network.sort-shuffle.min-parallelism: 64
taskmanager.memory.segment-size: 128kb

# Flink's own start scripts derive these from taskmanager.memory.process.size.
taskmanager.cpu.cores: 1
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.task.heap.size: 1920m
taskmanager.memory.task.off-heap.size: 512m
taskmanager.memory.managed.size: 1g
taskmanager.memory.network.min: 512m
taskmanager.memory.network.max: 512m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 256m
taskmanager.memory.jvm-overhead.max: 256m
