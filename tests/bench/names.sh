# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The loads on names.  A target has a directory for each number of OTHERS, the
# files that stay in it.  A batch of $FILES more is made and deleted.

# By target: the directory that holds those.  By directory: the batch is there.
declare -A NAME_DIRS=() HAS_BATCH=()

# use_directory TARGET PARENT
use_directory() {
	NAME_DIRS[$1]=$(mktemp -dp "$2" riofs-bench.XXXXXXXX)
}

# on_batch VERB: in $NAME_DIR.  Prints the figures of many-files.
on_batch() {
	many-files "$1" "$NAME_DIR" "$OTHERS" "$FILES" || fail "$1 in $NAME_DIR"
	case $1 in
	create) HAS_BATCH[$NAME_DIR]=y ;;
	delete) HAS_BATCH[$NAME_DIR]= ;;
	esac
}

has_few_nodes() {
	(($(counter nodes "$1") <= $2))
}

# chill TARGET: drops dentries and inodes, and leaves all pages in the cache.
chill() {
	echo 2 >/proc/sys/vm/drop_caches
	# The daemon forgets in the background.  It keeps the directories in use.
	[[ ${KINDS[$1]} != riofs || -z ${RIG_RANK-} ]] ||
		wait_for 600 has_few_nodes "${DIRS[$1]}" 32
}

# prepare_names TARGET: sets NAME_DIR for the load that was parsed last.
prepare_names() {
	NAME_DIR=${NAME_DIRS[$1]}/$OTHERS
	if [[ ! -d $NAME_DIR ]]; then
		mkdir "$NAME_DIR"
		many-files mknod "$NAME_DIR" 0 "$OTHERS" >/dev/null
	fi
	case $VERB:${HAS_BATCH[$NAME_DIR]-} in
	create:y) on_batch delete >/dev/null ;;
	create: | *:y) ;;
	*) on_batch create >/dev/null ;;
	esac
	[[ $VERB == stat || $VERB == list* ]] || settle
	chill "$1"
}

measure_names() {
	on_batch "$VERB" >names.out
	read -r IOS MILLISECONDS P99_US TICKS <names.out
	BYTES=0
}

# The other verbs check their results as they go.
conclude_names() {
	case $VERB in
	create) many-files list "$NAME_DIR" "$OTHERS" "$FILES" ;;
	delete) many-files list "$NAME_DIR" "$OTHERS" 0 ;;
	esac >/dev/null || fail "$NAME_DIR has the wrong entries after $VERB"
}
