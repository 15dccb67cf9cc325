// SPDX-License-Identifier: GPL-2.0
#include "user/cli/local.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "user/mount/mount.h"
#include "user/util/clock.h"
#include "user/util/file.h"
#include "user/util/log.h"
#include "user/util/mount_table.h"
#include "user/util/unmount.h"

/* Room for the names that we, the servers and LMDB put below DIR. */
#define DIR_LEN_MAX (PATH_MAX - 256)

/* Longer than a daemon's last writes take to time out, by default. */
#define DAEMON_EXIT_TIMEOUT_S 90
#define SERVER_EXIT_TIMEOUT_S 30

const char *local_format_server_path(const struct local *local, u32 index,
				     const char *suffix, struct local_path *out)
{
	snprintf(out->text, sizeof(out->text), "%s/csd%u%s", local->dir, index,
		 suffix);
	return out->text;
}

static void name_file(const struct local *local, const char *name,
		      struct local_path *out)
{
	snprintf(out->text, sizeof(out->text), "%s/%s",
		 strcmp(local->dir, "/") ? local->dir : "", name);
}

static int lock_dir(struct local *local, struct error *err)
{
	local->lock_fd = open(local->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (local->lock_fd < 0)
		return error_sys(err, -errno, "%s", local->dir);
	if (!flock(local->lock_fd, LOCK_EX | LOCK_NB))
		return 0;
	if (errno == EWOULDBLOCK) {
		log_info("waiting for another \"riofs local\" on %s",
			 local->dir);
		if (!flock(local->lock_fd, LOCK_EX))
			return 0;
	}
	return error_sys(err, -errno, "cannot lock %s", local->dir);
}

static int is_mounted(const char *path, struct error *err)
{
	struct mount_type type;
	int ret = mount_table_find(path, &type);

	if (ret < 0)
		return error_sys(err, ret, "cannot read " MOUNT_TABLE);
	if (ret && strcmp(type.text, MOUNT_TYPE))
		return error_set(
			err, -EBUSY,
			"%s has another file system (%s) mounted on it; unmount that first",
			path, type.text);
	return ret;
}

int local_find_mount(struct local *local, struct error *err)
{
	const char *pid_file = local->mount_pid.text;
	struct statfs usage;
	int ret;

	process_release(&local->daemon);
	process_release(&local->keeper);
	ret = process_find(&local->daemon, pid_file, "--pid-file", pid_file,
			   err);
	if (ret >= 0)
		ret = is_mounted(local->mountpoint.text, err);
	if (ret < 0)
		return ret;
	local->mount = ret ? LOCAL_MOUNTED : LOCAL_UNMOUNTED;
	if (!ret || local->daemon.pid)
		return 0;
	/* A mount made by hand has a daemon that is not in the pid file. */
	if (!process_adopt(&local->keeper,
			   mount_waiting_keeper(local->mountpoint.text)))
		local->mount = LOCAL_KEPT;
	else if (statfs(local->mountpoint.text, &usage) &&
		 (errno == ENOTCONN || errno == ECONNABORTED))
		local->mount = LOCAL_STALE;
	return 0;
}

static int find_service(struct local *local, struct local_service *service,
			const char *name, const char *option, const char *path,
			struct error *err)
{
	char file[32];

	service->name = name;
	snprintf(file, sizeof(file), "%s.pid", name);
	name_file(local, file, &service->pid_file);
	snprintf(file, sizeof(file), "%s.log", name);
	name_file(local, file, &service->log);
	return process_find(&service->process, service->pid_file.text, option,
			    path, err);
}

int local_open(struct local *local, const char *dir, struct error *err)
{
	int ret;

	*local = (struct local){ .lock_fd = -1, .dir = realpath(dir, NULL) };
	if (!local->dir)
		return error_sys(err, -errno, "%s", dir);
	if (strlen(local->dir) > DIR_LEN_MAX)
		return error_set(
			err, -ENAMETOOLONG,
			"%s is longer than %d bytes; choose a shorter path",
			local->dir, DIR_LEN_MAX);
	name_file(local, "cluster", &local->config);
	name_file(local, "mnt", &local->mountpoint);
	name_file(local, "mount.pid", &local->mount_pid);
	name_file(local, "mount.log", &local->mount_log);
	name_file(local, "etcd", &local->etcd_dir);

	ret = lock_dir(local, err);
	if (ret >= 0)
		ret = find_service(local, &local->manager, "manager", "manager",
				   local->config.text, err);
	if (ret >= 0)
		ret = find_service(local, &local->etcd, "etcd", "--data-dir",
				   local->etcd_dir.text, err);
	for (u32 i = 0; ret >= 0 && i < LOCAL_SERVERS_MAX; i++)
		ret = process_find(&local->servers[i],
				   local_server_path(local, i, ".pid"), "--dir",
				   local_server_path(local, i, ""), err);
	return ret < 0 ? ret : local_find_mount(local, err);
}

void local_close(struct local *local)
{
	if (*local->daemon_error.text)
		log_warn("%s", local->daemon_error.text);
	for (u32 i = 0; i < LOCAL_SERVERS_MAX; i++)
		process_release(&local->servers[i]);
	process_release(&local->daemon);
	process_release(&local->keeper);
	process_release(&local->manager.process);
	process_release(&local->etcd.process);
	if (local->lock_fd >= 0)
		close(local->lock_fd);
	free(local->dir);
}

static int detach(const char *path, bool lazy, struct error *err)
{
	int ret = unmount_fuse(path, lazy);

	if (ret == -EBUSY)
		return error_set(
			err, ret,
			"%s is busy, so the cluster keeps running; end what uses it (\"fuser -vm\" on it lists them) and try again",
			path);
	return ret ? error_sys(err, ret, "cannot unmount %s", path) : 0;
}

static off_t size_of(const char *path)
{
	struct stat file;

	return stat(path, &file) ? 0 : file.st_size;
}

/* The daemon is not our child, so only its log tells how it ended. */
static void read_last_error(const char *path, off_t from, struct error *err)
{
	FILE *log = fopen(path, "re");
	char line[8192] = "", *mark;

	if (!log)
		return;
	fseeko(log, from, SEEK_SET);
	while (fgets(line, sizeof(line), log))
		;
	fclose(log);
	line[strcspn(line, "\n")] = '\0';
	mark = strstr(line, LOG_ERROR_MARK);
	if (mark)
		error_set(err, -EIO, "%s (%s)", mark + strlen(LOG_ERROR_MARK),
			  path);
}

int local_unmount(struct local *local, struct error *err)
{
	const char *path = local->mountpoint.text;
	off_t logged = size_of(local->mount_log.text);
	int ret;

	process_signal(&local->daemon, SIGCONT);
	if (local->mount != LOCAL_UNMOUNTED) {
		ret = detach(path, local->mount != LOCAL_MOUNTED, err);
		if (ret)
			return ret;
		local->mount = LOCAL_UNMOUNTED;
	}
	/* No daemon can find the mount any more, so its files wait in vain. */
	process_signal(&local->keeper, SIGKILL);
	process_wait(&local->keeper, DAEMON_EXIT_TIMEOUT_S * MSEC_PER_SEC);
	if (!process_wait(&local->daemon, DAEMON_EXIT_TIMEOUT_S * MSEC_PER_SEC))
		return error_set(
			err, -ETIMEDOUT,
			"%s is unmounted, but its daemon (process %d) still runs after %d s, and so do the servers; close the mount's files and bind mounts, see %s, and try again",
			path, local->daemon.pid, DAEMON_EXIT_TIMEOUT_S,
			local->mount_log.text);
	read_last_error(local->mount_log.text, logged, &local->daemon_error);
	process_release(&local->daemon);
	unlink(local->mount_pid.text);
	return 0;
}

static int await_exit(struct process *process, const char *name,
		      const char *pid_file, const char *log, u64 deadline_ms,
		      struct error *err)
{
	int ret = 0;

	if (!process_wait(process, clock_ms_until(deadline_ms))) {
		ret = error_set(
			err, -ETIMEDOUT,
			"%s (process %d) did not stop within %d s and was killed; see %s",
			name, process->pid, SERVER_EXIT_TIMEOUT_S, log);
		process_signal(process, SIGKILL);
		if (!process_wait(process,
				  SERVER_EXIT_TIMEOUT_S * MSEC_PER_SEC))
			return ret;
	}
	process_release(process);
	unlink(pid_file);
	return ret;
}

static int await_server_exit(struct local *local, u32 index, u64 deadline_ms,
			     struct error *err)
{
	char name[32];

	snprintf(name, sizeof(name), "server %u", index);
	return await_exit(&local->servers[index], name,
			  local_server_path(local, index, ".pid"),
			  local_server_path(local, index, ".log"), deadline_ms,
			  err);
}

int local_stop_servers(struct local *local, u64 which, struct error *err)
{
	u64 deadline_ms = clock_now_ms() + SERVER_EXIT_TIMEOUT_S * MSEC_PER_SEC;
	int ret = 0;

	for (u32 i = 0; i < LOCAL_SERVERS_MAX; i++) {
		if (!(which & 1ULL << i))
			continue;
		ret = process_signal(&local->servers[i], SIGTERM);
		if (ret)
			return error_sys(err, ret,
					 "cannot stop server %u (process %d)",
					 i, local->servers[i].pid);
		process_signal(&local->servers[i], SIGCONT);
	}
	for (u32 i = 0; i < LOCAL_SERVERS_MAX; i++)
		if (which & 1ULL << i)
			ret = await_server_exit(local, i, deadline_ms, err) ?:
									      ret;
	return ret;
}

int local_stop_service(struct local_service *service, struct error *err)
{
	int ret = process_signal(&service->process, SIGTERM);

	if (ret)
		return error_sys(err, ret, "cannot stop %s (process %d)",
				 service->name, service->process.pid);
	process_signal(&service->process, SIGCONT);
	return await_exit(&service->process, service->name,
			  service->pid_file.text, service->log.text,
			  clock_now_ms() + SERVER_EXIT_TIMEOUT_S * MSEC_PER_SEC,
			  err);
}

int local_stop(struct local *local, struct error *err)
{
	int ret;

	/* The daemon's last writes need them, also those that were stopped. */
	for (u32 i = 0; i < LOCAL_SERVERS_MAX; i++)
		process_signal(&local->servers[i], SIGCONT);
	process_signal(&local->manager.process, SIGCONT);
	process_signal(&local->etcd.process, SIGCONT);
	ret = local_unmount(local, err);
	if (ret)
		return ret;
	/* The manager goes first, or it would evict the servers. */
	ret = local_stop_service(&local->manager, err);
	ret = local_stop_servers(local, ~0ULL, err) ?: ret;
	return local_stop_service(&local->etcd, err) ?: ret;
}

int local_open_log(const char *path, struct error *err)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);

	return fd < 0 ? error_sys(err, -errno, "cannot write %s", path) : fd;
}

int local_write_pid(const struct process *process, const char *pid_file,
		    struct error *err)
{
	char pid[16];
	int ret;

	snprintf(pid, sizeof(pid), "%d\n", process->pid);
	ret = file_replace(pid_file, pid, strlen(pid));
	return ret ? error_sys(err, ret, "cannot write %s", pid_file) : 0;
}
