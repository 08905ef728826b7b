//! Registered memory. The adapter writes to it at any time, so no reference into it is ever made.

use std::io;
use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use ibverbs_sys::{self as sys, ibv_access_flags as Access};

use super::{Device, created};
use crate::rc::Error;

struct Mapping {
    start: *mut u8,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: exactly the range that mmap returned, and no longer registered.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}

/// Zeroed pages that the peer may read and write.
pub struct Region {
    raw: NonNull<sys::ibv_mr>,
    mapping: Mapping,
    device: Rc<Device>,
}

impl Region {
    /// Relaxed ordering is needed for line rate on some hosts, but the last byte of a message may
    /// then land first.
    pub fn new(device: &Rc<Device>, len: usize, relaxed_ordering: bool) -> Result<Rc<Self>, Error> {
        let (protection, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(null_mut(), len, protection, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::verb("mmap", io::Error::last_os_error()));
        }
        let mapping = Mapping { start: start.cast(), len };
        let access = Access::IBV_ACCESS_LOCAL_WRITE
            | Access::IBV_ACCESS_REMOTE_WRITE
            | Access::IBV_ACCESS_REMOTE_READ;
        let (lib, domain) = (device.lib(), device.domain.as_ptr());
        // SAFETY: a live domain, and a mapping that outlives the registration.
        let raw = unsafe {
            match lib.reg_mr_iova2().filter(|_| relaxed_ordering) {
                Some(register) => {
                    let access = access | Access::IBV_ACCESS_RELAXED_ORDERING;
                    register(domain, start, len, start as u64, access.0)
                }
                None => (lib.reg_mr)(domain, start, len, access.0 as i32),
            }
        };
        Ok(Rc::new(Self { raw: created("ibv_reg_mr", raw)?, mapping, device: device.clone() }))
    }

    pub fn address(&self) -> u64 {
        self.mapping.start as u64
    }

    pub fn remote_key(&self) -> u32 {
        // SAFETY: the registration is live, and nothing writes to its descriptor.
        unsafe { self.raw.as_ref() }.rkey
    }

    /// A scatter-gather entry for part of the region.
    pub(super) fn span(&self, offset: usize, len: u32) -> sys::ibv_sge {
        assert!(offset + len as usize <= self.mapping.len);
        // SAFETY: the registration is live, and nothing writes to its descriptor.
        let lkey = unsafe { self.raw.as_ref() }.lkey;
        sys::ibv_sge { addr: self.address() + offset as u64, length: len, lkey }
    }

    #[inline]
    pub fn get(&self, offset: usize) -> u8 {
        assert!(offset < self.mapping.len);
        // SAFETY: inside the mapping. Volatile, because the adapter changes it unseen.
        unsafe { self.mapping.start.add(offset).read_volatile() }
    }

    #[inline]
    pub fn set(&self, offset: usize, byte: u8) {
        assert!(offset < self.mapping.len);
        // SAFETY: inside the mapping. Volatile, because the adapter reads it unseen.
        unsafe { self.mapping.start.add(offset).write_volatile(byte) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: a live registration. Its queue pairs are gone, since each holds it alive.
        unsafe { (self.device.lib().dereg_mr)(self.raw.as_ptr()) };
    }
}
