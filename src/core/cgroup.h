/* The CPU quota of Linux control groups, which containers and batch schedulers use instead of CPU affinity.
 */
#ifndef BP_CORE_CGROUP_H
#define BP_CORE_CGROUP_H

/* The smallest quota / period, in cores, over the process's cgroup and its ancestors; INFINITY if none has a
 * quota. `membership_path` is normally /proc/self/cgroup, and `mount_path` /sys/fs/cgroup. Reads cpu.max
 * (cgroup v2), or cpu.cfs_quota_us and cpu.cfs_period_us (v1). */
double bp_read_cpu_quota(const char *membership_path, const char *mount_path);

#endif
