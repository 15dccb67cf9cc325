# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Starting QEMU, in the root.
#
# A guest boots as far as guest/early-init, which knows nothing of any run, and
# waits there for a line on its console.  Emulation takes many seconds to get
# that far, so an emulated guest is saved at that point, once, and every run
# resumes a copy.
#
# Each QEMU has a directory, with its console and its monitor as a log to read
# and a FIFO to write to.

BOOT_SECONDS=400
KVM_PROBE_SECONDS=20

QEMU_PIDS=() SWITCH_PIDS=()

KERNEL_ARGS=(
	console=ttyS0 loglevel=5 log_buf_len=4M printk.devkmsg=on
	oops=panic panic=-1 sysrq_always_enabled
	mitigations=off nokaslr tsc=reliable no_timer_check cryptomgr.notests
)

# A saved guest has measured this host's clock, and whether KVM works may change
# with the host's firmware, so both last only until the host reboots.
open_state() {
	local old

	STATE=/rig/user-$EUID/boot/$(</proc/sys/kernel/random/boot_id)
	mkdir -p "$STATE"
	for old in "${STATE%/*}"/*; do
		[[ $old == "$STATE" ]] || rm -rf "$old"
	done
	INITRAMFS=$STATE/initramfs-$(initramfs_key)
	cached "$INITRAMFS" make_initramfs
}

# describe_machine ACCEL: sets MACHINE to all that a saved guest depends on.
describe_machine() {
	# Emulated vector instructions are slower than the plain code that a
	# plain processor makes the guest choose.
	case $1 in
	kvm) MACHINE=(-accel kvm -cpu host) ;;
	tcg) MACHINE=(-accel "tcg,thread=multi" -cpu Nehalem) ;;
	*) die "RIG_ACCEL is \"$1\"; it can be kvm or tcg" ;;
	esac
	MACHINE+=(
		-machine "q35,sata=off,smbus=off,i8042=off" -smp "$CPUS"
		-m "$MEMORY" -nodefaults -no-user-config -no-reboot
		-display none -serial chardev:console -mon monitor
		-kernel "$KERNEL_IMAGE" -initrd "$INITRAMFS"
		-append "${KERNEL_ARGS[*]} ${APPEND[*]}"
		-drive "file=/rig/root.img,format=raw,if=virtio,snapshot=on"
		-drive "file=/rig/scratch.img,format=raw,if=virtio,snapshot=on"
		-device "virtio-9p-pci,fsdev=src,mount_tag=src"
		-device "virtio-9p-pci,fsdev=run,mount_tag=run"
		-device "virtio-9p-pci,fsdev=share,mount_tag=share"
		# Makes each resumed copy reseed its random numbers.
		-device vmgenid
	)
	((GUESTS == 1)) || MACHINE+=(
		-device "virtio-net-pci,netdev=link1,romfile="
		-device "virtio-net-pci,netdev=link2,romfile="
	)
	# QEMU can save an emulated guest only if its largest memory comes first.
	((GUESTS <= 2)) || MACHINE+=(
		-object "memory-backend-ram,id=ram,size=${MEMORY}M"
		-machine memory-backend=ram
		-device "ivshmem-plain,memdev=common,master=on"
	)
}

# socket_of LINK RANK
socket_of() {
	echo "addr.type=unix,addr.path=$TMPDIR/link$1-$2"
}

# Sets WIRES to the host's ends of a guest's links, which are Unix sockets.
# Without a switch, guest 0 listens.  Three guests or more have memory in common.
describe_wires() {
	local rank=$1 end=reconnect-ms=50 link
	local common=id=common,size=1M,share=on,mem-path=$TMPDIR/common

	WIRES=()
	((GUESTS > 1)) || return 0
	if ((!SWITCHED)); then
		((rank > 0)) || end=server=on
		rank=0
	fi
	for link in 1 2; do
		WIRES+=(-netdev "stream,id=link$link,$end,$(socket_of $link "$rank")")
	done
	WIRES+=(-global migration.announce-rounds=0)
	((GUESTS == 2)) || WIRES+=(-object "memory-backend-file,$common")
}

# QEMU crashes if it sends to a socket that has no peer yet.  So a resumed guest
# does not announce itself, and no guest gets its run before this is true.
links_are_up() {
	awk -v path="$TMPDIR/link" -v links=$((2 * (GUESTS - !SWITCHED))) '
		$6 == "03" && $7 != 0 && index($8, path) == 1 { accepted++ }
		END { exit accepted < links }' /proc/net/unix
}

build_switch() {
	gcc -std=gnu11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror -I"$TOP" -o "$1" \
		"$RIG_LIB"/switch/*.c || die "the switch did not build"
}

# One for each link, so that nothing can cross from one to the other.
start_switches() {
	local program link

	program=$STATE/switch-$(cat "$RIG_LIB"/switch/* | digest)
	cached "$program" build_switch
	for link in 1 2; do
		mkdir -p "$RUN/switch/$link"
		setpriv --pdeathsig KILL "$program" "$GUESTS" "$TMPDIR/link$link-" \
			"$RUN/switch/$link" </dev/null >>"$RUN/switch.log" 2>&1 &
		SWITCH_PIDS+=($!)
	done
}

# start_qemu DIR RANK ARGUMENT...: adds its process id to QEMU_PIDS.
# QEMU holds both ends of each FIFO, or opening one would block.
start_qemu() {
	local dir=$1 rank=$2 name channels=()
	local export=local,security_model=none,multidevs=remap

	shift 2
	mkdir -p "$dir"
	for name in console monitor; do
		: >"$dir/$name.log"
		mkfifo "$dir/$name.in"
		channels+=(-chardev
			"file,id=$name,path=$dir/$name.log,input-path=$dir/$name.in")
	done
	describe_wires "$rank"
	setpriv --pdeathsig KILL qemu-system-x86_64 "${MACHINE[@]}" \
		"${channels[@]}" "${WIRES[@]}" \
		-fsdev "$export,id=src,path=/src,readonly=on" \
		-fsdev "$export,id=run,path=$RUN" \
		-fsdev "$export,id=share,path=${SHARE//,/,,}" \
		"$@" </dev/null >"$dir/qemu.log" 2>&1 \
		7<>"$dir/console.in" 8<>"$dir/monitor.in" &
	QEMU_PIDS+=($!)
}

alive() {
	kill -0 "$1" 2>/dev/null
}

stop_qemus() {
	local pid

	for pid in "${QEMU_PIDS[@]}" "${SWITCH_PIDS[@]}"; do
		{ kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
	done
	QEMU_PIDS=() SWITCH_PIDS=()
}

# tell DIR console|monitor LINE: does not block, even if QEMU has gone.
tell() {
	echo "$3" 1<>"$1/$2.in"
}

# await PID SECONDS COMMAND...: until COMMAND succeeds, while PID lives.
await() {
	local pid=$1 deadline=$((SECONDS + $2))

	shift 2
	until "$@"; do
		alive "$pid" && ((SECONDS < deadline)) || return 1
		sleep 0.05
	done
}

has_booted() {
	grep -q '^rig: waiting for a run' "$1/console.log"
}

has_booted_or_failed() {
	has_booted "$1" || grep -q '^KVM' "$1/qemu.log"
}

# /dev/kvm can be there and not work, above all in a virtual machine.
probe_kvm() {
	local dir=$RUN/probe accel=tcg pid

	if [[ -w /dev/kvm ]]; then
		describe_machine kvm
		start_qemu "$dir" 0
		pid=$!
		await $pid $KVM_PROBE_SECONDS has_booted_or_failed "$dir" &&
			has_booted "$dir" && accel=kvm
		stop_qemus
	fi 2>/dev/null
	[[ $accel == kvm ]] || say "KVM does not work here; guests are emulated"
	echo $accel >"$1"
}

is_saved() {
	tell "$1" monitor "info migrate"
	grep -qE '[Ss]tatus:\s+completed' "$1/monitor.log"
}

save_booted_guest() {
	local file=$1 dir=$RUN/boot pid

	say "booting a guest for later runs to resume"
	start_qemu "$dir" 0 "${DRIVES[@]}"
	pid=$!
	await $pid $BOOT_SECONDS has_booted "$dir" ||
		die "the guest did not boot: see ${dir#/src/}/*.log"
	tell "$dir" monitor "migrate_set_parameter max-bandwidth 100G"
	tell "$dir" monitor "migrate file:$file"
	await $pid $BOOT_SECONDS is_saved "$dir" ||
		die "cannot save the guest in the cache: see ${dir#/src/}/*.log"
	stop_qemus
}

# Sets ACCEL, MACHINE, and RESUME to the arguments that resume a saved guest.
prepare_machine() {
	local saved machine

	open_state
	[[ -n ${RIG_ACCEL-} ]] || cached "$STATE/accel" probe_kvm
	ACCEL=${RIG_ACCEL:-$(<"$STATE/accel")}
	describe_machine "$ACCEL"
	RESUME=()
	if [[ $ACCEL == tcg && ${RIG_RESUME-} != no ]]; then
		describe_stand_ins
		machine=("${MACHINE[@]}" "${DRIVES[@]}")
		saved=$STATE/guest-$(digest <<<"${machine[*]}")
		cached "$saved" save_booted_guest
		RESUME=(-incoming "file:$saved")
	fi
}
