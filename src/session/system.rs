//! The operating system that a session runs on: Linux, or the tests' simulation of it.

use crate::diag::Result;
use crate::sys::{Host, Kernel, LinuxHost, LinuxKernel};

/// A [`Kernel`] and a [`Host`] that belong together.
pub trait System {
    /// Opens and reads counters.
    fn kernel(&self) -> &dyn Kernel;

    /// Tells the time, runs the command and receives signals.
    fn host(&self) -> &dyn Host;

    /// Leaves slow closes to the kernel, so that the process can end at once.
    fn close_in_background(&self) {}
}

/// A system that several sessions use, one after another.
impl<S: System> System for &S {
    fn kernel(&self) -> &dyn Kernel {
        S::kernel(self)
    }

    fn host(&self) -> &dyn Host {
        S::host(self)
    }
}

/// The running kernel.
pub struct Linux {
    kernel: LinuxKernel,
    host: LinuxHost,
}

impl Linux {
    /// Takes over this process's signals, which are then held until a run waits for them.
    pub fn new() -> Result<Self> {
        Ok(Self {
            host: LinuxHost::new()?,
            kernel: LinuxKernel::new(),
        })
    }
}

impl System for Linux {
    fn kernel(&self) -> &dyn Kernel {
        &self.kernel
    }

    fn host(&self) -> &dyn Host {
        &self.host
    }

    fn close_in_background(&self) {
        self.kernel.close_in_background();
    }
}
