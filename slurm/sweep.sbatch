#!/bin/bash
# Runs a sweep on every task of the allocation, and requeues itself until the sweep is done.
#
#     sbatch --ntasks=128 --time=4:00:00 slurm/sweep.sbatch SWEEP.yaml [KEY=VALUE...] [-o ARCHIVE.h5]
#
# The archive defaults to SWEEP.h5 in the current directory. In a job array, each task does one shard.
#SBATCH --job-name=symsweep
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Five attempts are enough to identify and isolate a run that repeatedly crashes its rank.
readonly MAX_ATTEMPTS=5 MAX_STALLED_ALLOCATIONS=2 EXIT_BAD_INPUT=2 EXIT_STOPPED=75
readonly RETRY_TIMEOUT_SECONDS=90 COMMAND_TIMEOUT_SECONDS=30

# Sets `arguments` and `archive`.
parse_arguments() {
    arguments=() archive=
    while (($#)); do
        case $1 in
        -o | --output) archive=${2-} && shift ;;
        --output=*) archive=${1#*=} ;;
        *) arguments+=("$1") ;;
        esac
        shift
    done
    if [[ -z $archive && -f ${arguments[0]-} ]]; then
        archive=$(basename "${arguments[0]%.*}").h5
    fi
    [[ $archive ]] || exit_with_error "expected a sweep file, or keys and -o ARCHIVE.h5" $EXIT_BAD_INPUT
}

# Sets `symsweep`: $SYMSWEEP, else the build beside the script at $1, else the one on the PATH.
find_program() {
    symsweep=${SYMSWEEP:-$(dirname "$1")/../build/symsweep}
    [[ -x $symsweep ]] || symsweep=$(command -v "${SYMSWEEP:-symsweep}") ||
        exit_with_error "cannot find symsweep; put it on the PATH or set SYMSWEEP" $EXIT_BAD_INPUT
}

get_shard_path() {
    echo "${archive%.h5}.shard-$1-of-$2.h5"
}

# Sets `shard` and `shard_count` for this task of a job array. A resubmitted part of an array cannot derive the
# count from its own size, so submit-array records it in a file.
find_shard() {
    local task=$SLURM_ARRAY_TASK_ID first=${SLURM_ARRAY_TASK_MIN:-0} task_count=$SLURM_ARRAY_TASK_COUNT path
    local last=${SLURM_ARRAY_TASK_MAX:-$((first + (task_count - 1) * ${SLURM_ARRAY_TASK_STEP:-1}))}
    local is_complete=$((first <= 1 && last - first + 1 == task_count)) # The tasks are 0 to N-1, or 1 to N.
    if [[ -e $archive.shards ]]; then
        shard_count=$(<"$archive.shards")
        [[ $shard_count =~ ^[1-9][0-9]*$ ]] ||
            exit_with_error "$archive.shards must hold the number of shards" $EXIT_BAD_INPUT
        ((task < shard_count || (is_complete && task_count == shard_count))) ||
            exit_with_error "there is no shard $task: $archive.shards says that there are $shard_count" $EXIT_BAD_INPUT
        shard=$((task % shard_count))
        return
    fi
    local advice="submit all tasks, as 0 to N-1 or 1 to N, or use slurm/submit-array"
    ((is_complete)) ||
        exit_with_error "the number of shards is unknown without $archive.shards; $advice" $EXIT_BAD_INPUT
    for path in "${archive%.h5}".shard-*-of-*.h5; do
        [[ $path =~ -of-([1-9][0-9]*)\.h5$ ]] && ((BASH_REMATCH[1] > task_count)) &&
            exit_with_error "this array has $task_count task(s), but $path exists; $advice" $EXIT_BAD_INPUT
    done
    shard=$((task - first)) shard_count=$task_count
}

# Runs a command until it succeeds, with delays that double from 1 s. A busy Slurm controller often times out.
run_with_retries() {
    local delay_seconds=1 remaining_seconds=$RETRY_TIMEOUT_SECONDS start_seconds=$SECONDS
    until "$@"; do
        remaining_seconds=$((remaining_seconds - (SECONDS - start_seconds)))
        ((remaining_seconds > 0)) || return 1
        delay_seconds=$((delay_seconds < remaining_seconds ? delay_seconds : remaining_seconds))
        sleep $delay_seconds
        remaining_seconds=$((remaining_seconds - delay_seconds)) delay_seconds=$((2 * delay_seconds))
        start_seconds=$SECONDS
    done
}

exit_with_error() {
    echo "symsweep: $1" >&2
    exit "$2"
}

# Prints the sum of the counts of `symsweep status` whose labels match the regular expression $1.
count_runs() {
    "$symsweep" status "$archive" 2>/dev/null |
        awk -v line="^($1) +[0-9]+\$" '$0 ~ line { sum += $NF } END { print sum + 0 }'
}

# Prints the number of completed runs and the number of steps in checkpoints.
read_progress() {
    count_runs 'finished|diverged'
    "$symsweep" status "$archive" 2>/dev/null | awk '$1 == "saved" { print $2 }'
}

# Fails, and prints nothing, unless squeue succeeds with a value.
read_job_field() {
    local value
    value=$(timeout $COMMAND_TIMEOUT_SECONDS squeue --noheader --jobs="$job" --format="$1") &&
        [[ $value ]] && echo "$value"
}

# Slurm sends USR1 to this shell only. It is forwarded until mpirun exits, since mpirun drops it during startup.
launch_sweep() {
    local threads=${SLURM_CPUS_PER_TASK:-1} launcher=(mpirun)
    ((threads == 1)) || launcher+=(--bind-to none)
    "${launcher[@]}" "$symsweep" run --threads "$threads" "${arguments[@]}" -o "$archive" &
    local pid=$!
    [[ $received_usr1 ]] || wait $pid
    while kill -USR1 $pid 2>/dev/null; do
        sleep 2
    done
    wait $pid
}

# Requeues the job unless it has stalled, with no run completed and no checkpoint advanced.
# $1 is the output of read_progress at the start of this allocation.
requeue_job() {
    local counter_file=$archive.job-$job stalled_count=0
    if [[ $(read_progress) == "$1" ]]; then
        stalled_count=$(($(cat "$counter_file" 2>/dev/null) + 1))
    fi
    if ((stalled_count >= MAX_STALLED_ALLOCATIONS)) || ! echo $stalled_count >"$counter_file"; then
        rm -f "$counter_file"
        exit_with_error "giving up: no run is completing or saving progress; see the messages above, and try a longer --time" 1
    fi
    echo "symsweep: requeueing job $job" >&2
    run_with_retries timeout $COMMAND_TIMEOUT_SECONDS scontrol requeue "$job" ||
        exit_with_error "cannot requeue job $job, which has work left; submit it again" 1
}

main() {
    received_usr1=
    trap 'received_usr1=yes' USR1
    job=$SLURM_JOB_ID
    parse_arguments "$@"
    if [[ ${SLURM_ARRAY_TASK_ID-} ]]; then
        job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
        find_shard
        arguments+=(--shard "$shard/$shard_count")
        archive=$(get_shard_path "$shard" "$shard_count")
    fi
    # Slurm runs a copy of this script, so only squeue knows the path of the original.
    find_program "$([[ ${SYMSWEEP-} ]] || run_with_retries read_job_field %o)"

    local initial_progress status attempt state
    initial_progress=$(read_progress)
    for ((attempt = 0; attempt < MAX_ATTEMPTS; attempt++)); do
        launch_sweep
        status=$?
        if ((status == 0 || status == EXIT_BAD_INPUT)) || [[ ! $received_usr1 && $(count_runs waiting) == 0 ]]; then
            rm -f "$archive.job-$job"
            exit $status
        fi
        # Requeueing would restart a cancelled job. A job whose state is unknown counts as running.
        state=$(run_with_retries read_job_field %T)
        [[ ${state:-RUNNING} == RUNNING ]] || exit $status
        [[ $received_usr1 || $status == "$EXIT_STOPPED" ]] && break
    done
    requeue_job "$initial_progress"
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
    main "$@"
fi
