# What runners/flink/cluster and runners/spark/cluster share. They set `engine`, define
# `start_engine`, `engine_is_ready` and `job_flags`, and end with `cluster_main`.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
home=${CLUSTER_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/beam_ssj/cluster}
mkdir -p "$home"
home=$(cd "$home" && pwd)
run=$home/$engine-run
python=$home/workers/bin/python
launcher=${PYTHON:-$(command -v "$checkout/.venv/bin/python" || echo python3)}
pool_port=${POOL_PORT:-50000}
slots=${WORKER_SLOTS:-1}

fail() {
  echo "$engine cluster: $*" >&2
  exit 1
}

# The workers get a wheel in an environment of their own, as they would on another machine.
install_workers() {
  [ -x "$python" ] || "$launcher" -m venv "$home/workers"
  # Built from a copy, since setuptools would reuse what is stale in the checkout's build folder.
  mkdir "$run/source"
  cp -R "$checkout"/{beam_ssj,setup.py,pyproject.toml,MANIFEST.in,requirements.txt,README.md} \
    "$run/source"
  "$python" -m pip wheel --quiet --no-deps --wheel-dir "$run" "$run/source"
  rm -r "$run/source"
  "$python" -m pip install --quiet --no-deps --force-reinstall "$run"/*.whl
  # Beam refuses workers whose version is not the launcher's.
  local beam
  beam=$("$launcher" -c 'from importlib.metadata import version
print("==" + version("apache-beam"))' 2>/dev/null) || true
  "$python" -m pip install --quiet "apache-beam$beam" \
    "$(echo "$run"/*.whl)${WORKER_EXTRAS:+[$WORKER_EXTRAS]}"
}

# install_engine PACKAGE==VERSION: the makers' build from PyPI. Prints its folder.
install_engine() {
  local folder=$home/${1/==/-}
  if [ ! -d "$folder" ]; then
    rm -rf "$folder.partial"
    "$python" -m pip install --quiet --no-deps --target "$folder.partial" "$1" >&2 || return
    mv "$folder.partial" "$folder"
  fi
  echo "$folder"
}

# launch NAME COMMAND...: in a process group of its own, so that its children can be stopped.
launch() {
  local name=$1
  shift
  set -m
  nohup "$@" </dev/null >"$run/$name.log" 2>&1 &
  set +m
  echo $! >"$run/$name.pid"
  disown
}

# A number in an old file may be another program's by now, and all of ours name the home folder.
is_running() {
  ps -A -ww -o pgid= -o args= | awk -v group="$(cat "$1")" '$1 == group' | grep -F "$home" >/dev/null
}

# fetch URL: from this machine, so past any proxy.
fetch() {
  curl --silent --fail --max-time 5 --noproxy '*' "$1"
}

stop() {
  local file
  for file in "$run"/*.pid; do
    [ -e "$file" ] || continue
    while is_running "$file"; do
      kill -KILL -- "-$(cat "$file")" 2>/dev/null || true
      sleep 0.1
    done
    rm "$file"
  done
  rm -rf "$run/scratch"
}

start() {
  local file tool
  for tool in java curl "$@"; do
    command -v "$tool" >/dev/null || fail "$tool is not on the PATH; install it"
  done
  for file in "$run"/*.pid; do
    if [ -e "$file" ] && is_running "$file"; then fail "it is running already; stop it first"; fi
  done
  rm -rf "$run"
  mkdir -p "$run/scratch"
  cd "$run"
  echo "Installing and starting in $home" >&2
  install_workers
  trap stop EXIT
  export NUMBA_CACHE_DIR=$home/kernels # which outlasts each new install
  # Workers keep up to 512 MB that they have freed: faulting in fresh pages is a fifth of their time.
  local heap=(glibc.malloc.{hugetlb=1,mmap_max=0,arena_max=1,trim_threshold=0x20000000})
  GLIBC_TUNABLES=$(IFS=: && echo "${heap[*]}") ARROW_DEFAULT_MEMORY_POOL=system \
    launch pool "$python" -m beam_ssj.runners.worker_pool "localhost:$pool_port"
  start_engine
  local deadline=$((SECONDS + 180))
  until engine_is_ready && grep -q '^listening' "$run/pool.log"; do
    for file in "$run"/*.pid; do
      is_running "$file" || fail "a process has ended; see ${file%.pid}.log"
    done
    ((SECONDS < deadline)) || fail "it has not come up; see the logs in $run"
    sleep 0.5
  done
  trap - EXIT
  echo "Started. The logs are in $run. Give a job these flags:" >&2
  echo "$(job_flags) --environment_type=EXTERNAL --environment_config=localhost:$pool_port"
}

# cluster_main start|stop [TOOL...]: the tools are those that starting needs.
cluster_main() {
  case $1 in
    start) start "${@:2}" ;;
    stop) stop ;;
    *) fail "say start or stop" ;;
  esac
}
