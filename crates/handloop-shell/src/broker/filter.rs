//! The seccomp filters: which system calls go to the broker, and which fail at once.

use std::{
    collections::BTreeMap,
    env, io,
    os::fd::{FromRawFd, OwnedFd},
};

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::calls;
use crate::{landlock::Kernel, sandbox::Sandbox};

/// A later system call could reach files in a way that the broker does not know.
const LAST_KNOWN_CALL: u32 = 451;

/// These reach files or the user's keys past the broker. Programs take them to be missing, and do
/// without.
const MISSING: &[c_long] = &[
    libc::SYS_openat2,
    libc::SYS_open_by_handle_at,
    libc::SYS_io_uring_setup,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// Extended attributes can hold permissions. Programs expect some file systems to have none.
const ON_ATTRIBUTES: [c_long; 6] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

/// `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`, which change a file that is open only for reading.
const SETTING_FLAGS: [i32; 2] = [0x4008_6602, 0x401c_5820];

/// A call matches if any of its rules does, or if it has none.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

pub(crate) struct Filters {
    failing: Vec<BpfProgram>,
    brokered: BpfProgram,
}

impl Filters {
    pub(crate) fn new(sandbox: &Sandbox, kernel: Kernel) -> Result<Self, BackendError> {
        let mut missing = all_of(MISSING.iter().copied());
        let on_files = calls::ON_FILES.iter().chain(calls::OLDER_ON_FILES);
        let mut brokered = all_of(on_files.map(|(number, _)| *number));
        if !kernel.confines_signals {
            brokered.extend(all_of(calls::SIGNALS.iter().map(|(number, _)| *number)));
            missing.insert(libc::SYS_pidfd_send_signal, Vec::new());
        }
        // The broker could not read the paths of a process that has closed its memory to debuggers.
        let closing_memory = rule([is(0, libc::PR_SET_DUMPABLE)?])?;
        let failing = vec![
            fail_unknown_calls(),
            fail(missing, libc::ENOSYS)?,
            fail(all_of(ON_ATTRIBUTES), libc::EOPNOTSUPP)?,
            fail(denied(sandbox, kernel)?, libc::EACCES)?,
            fail(Rules::from([(libc::SYS_prctl, vec![closing_memory])]), 0)?,
        ];

        // seccompiler has no action that notifies, so another stands in for it.
        let mut brokered = compile(brokered, SeccompAction::Trace(0))?;
        for instruction in &mut brokered {
            if instruction.k == libc::SECCOMP_RET_TRACE {
                instruction.k = libc::SECCOMP_RET_USER_NOTIF;
            }
        }
        Ok(Self { failing, brokered })
    }

    /// Puts this thread and all that it starts under the filters, and returns the broker's end.
    #[expect(unsafe_code, reason = "seccompiler cannot ask for a listener")]
    pub(super) fn install(&self) -> io::Result<OwnedFd> {
        for filter in &self.failing {
            seccompiler::apply_filter(filter).map_err(io::Error::other)?;
        }
        let filter = self.brokered.as_ptr().cast_mut().cast();
        let program = libc::sock_fprog { len: self.brokered.len() as u16, filter };
        // A signal must not restart a call that the broker has already made.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` points to as many instructions as it says, in the kernel's layout, and the
        // kernel only copies them.
        let listener = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just opened this descriptor, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
    }
}

/// The sockets that are not allowed, and the ways round the rules on those that are.
fn denied(sandbox: &Sandbox, kernel: Kernel) -> Result<Rules, BackendError> {
    let mut families = vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let mut rules = Rules::new();
    if kernel.confines_unix_sockets {
        families.push(libc::AF_UNIX);
    } else {
        // One of a pair for datagrams can still send to any path.
        let pairs = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule([has_kind(kind)?]));
        rules.insert(libc::SYS_socketpair, pairs.into_iter().collect::<Result<_, _>>()?);
    }
    let other_family = families.into_iter().map(|family| is_not(0, family));
    let mut sockets = vec![
        SeccompRule::new(other_family.collect::<Result<_, _>>()?)?,
        // Programs learn the machine's own addresses from this one.
        rule([is(0, libc::AF_NETLINK)?, is_not(2, libc::NETLINK_ROUTE)?])?,
    ];
    let has_tcp = sandbox.any_tcp || !sandbox.ports.is_empty();
    for family in [libc::AF_INET, libc::AF_INET6] {
        for kind in 0..16 {
            let mut conditions = vec![is(0, family)?, has_kind(kind)?];
            match kind {
                libc::SOCK_STREAM if has_tcp => conditions.extend(not_for(libc::IPPROTO_TCP)?),
                libc::SOCK_DGRAM if sandbox.any_udp => {
                    conditions.extend(not_for(libc::IPPROTO_UDP)?);
                }
                _ => {}
            }
            sockets.push(SeccompRule::new(conditions)?);
        }
    }
    rules.insert(libc::SYS_socket, sockets);

    // TCP Fast Open connects without `connect`, which is where Landlock checks the port.
    if !sandbox.any_tcp {
        let fast_open = SeccompCmpOp::MaskedEq(libc::MSG_FASTOPEN as u64);
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            let asks = condition(flags, fast_open.clone(), libc::MSG_FASTOPEN)?;
            rules.insert(call, vec![rule([asks])?]);
        }
    }
    let setting_flags = SETTING_FLAGS.map(|request| rule([is(1, request)?]));
    rules.insert(libc::SYS_ioctl, setting_flags.into_iter().collect::<Result<_, _>>()?);
    Ok(rules)
}

/// seccompiler cannot compare a call's number. This also stops the calls of the x32 ABI.
fn fail_unknown_calls() -> BpfProgram {
    let instruction = |code: u32, skip_if_false, k| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGT, 1, LAST_KNOWN_CALL),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ]
}

fn all_of(calls: impl IntoIterator<Item = c_long>) -> Rules {
    calls.into_iter().map(|call| (call, Vec::new())).collect()
}

fn fail(rules: Rules, errno: i32) -> Result<BpfProgram, BackendError> {
    compile(rules, SeccompAction::Errno(errno as u32))
}

fn compile(rules: Rules, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, SeccompAction::Allow, action, env::consts::ARCH.try_into()?)?
        .try_into()
}

fn rule(conditions: impl Into<Vec<SeccompCondition>>) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(conditions.into())
}

/// A socket's protocol is neither this nor the usual one for its kind.
fn not_for(protocol: i32) -> Result<[SeccompCondition; 2], BackendError> {
    Ok([is_not(2, 0)?, is_not(2, protocol)?])
}

/// The higher bits of a socket's kind are flags.
fn has_kind(kind: i32) -> Result<SeccompCondition, BackendError> {
    condition(1, SeccompCmpOp::MaskedEq(0xf), kind)
}

fn is(argument: u8, value: i32) -> Result<SeccompCondition, BackendError> {
    condition(argument, SeccompCmpOp::Eq, value)
}

fn is_not(argument: u8, value: i32) -> Result<SeccompCondition, BackendError> {
    condition(argument, SeccompCmpOp::Ne, value)
}

fn condition(
    argument: u8,
    test: SeccompCmpOp,
    value: i32,
) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)
}
