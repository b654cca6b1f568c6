//! What one kernel uses on one arch.

use std::fmt;

/// Declares a public struct that may gain fields, and a hidden struct with the same fields.
///
/// Only this crate may count on knowing all fields of the first. Our other crates and generated
/// code build it and take it apart through the second, so a field that they forget is a compile
/// error.
macro_rules! growing_struct {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $($(#[$field_attribute:meta])* pub $field:ident: $ty:ty,)*
        }

        hidden twin: $fields:ident
    ) => {
        $(#[$attribute])*
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_attribute])* pub $field: $ty,)*
        }

        #[doc(hidden)]
        pub struct $fields {
            $(pub $field: $ty,)*
        }

        impl $name {
            #[doc(hidden)]
            pub const fn from_fields(fields: $fields) -> Self {
                Self { $($field: fields.$field,)* }
            }

            #[doc(hidden)]
            pub const fn into_fields(self) -> $fields {
                $fields { $($field: self.$field,)* }
            }
        }
    };
}

growing_struct! {
    /// What one kernel uses on one arch, as `ptxas` reported it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Resources {
        /// Registers per thread.
        pub registers: u32,
        /// Bytes of spill stores, in the kernel and in the functions that it calls.
        pub spill_store_bytes: u32,
        /// Bytes of spill loads, in the kernel and in the functions that it calls.
        pub spill_load_bytes: u32,
        /// Bytes of stack per thread.
        pub stack_bytes: u32,
        /// Bytes of static shared memory per block.
        pub shared_bytes: u32,
        /// Bytes of constant memory: the module's `__constant__` data and the kernel's own
        /// literals.
        pub constant_bytes: u32,
        /// The most threads that a block can have, given the registers and any launch bound.
        pub largest_block: u32,
        /// The best theoretical occupancy. `None` for an arch whose limits this release does not
        /// know.
        pub occupancy: Option<Occupancy>,
    }

    hidden twin: ResourcesFields
}

growing_struct! {
    /// How full a kernel can keep one multiprocessor, with no dynamic shared memory.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Occupancy {
        /// Resident warps over the most that the multiprocessor holds, rounded down.
        pub percent: u32,
        /// The largest block size that reaches it.
        pub block: u32,
    }

    hidden twin: OccupancyFields
}

impl Resources {
    /// Whether the kernel or one of its callees spills registers.
    pub fn spills(&self) -> bool {
        self.spill_store_bytes > 0 || self.spill_load_bytes > 0
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} registers, ", self.registers)?;
        if self.spills() {
            write!(f, "{} B spill stores, ", self.spill_store_bytes)?;
            write!(f, "{} B spill loads", self.spill_load_bytes)?;
        } else {
            f.write_str("no spills")?;
        }
        for (bytes, kind) in [
            (self.stack_bytes, "stack"),
            (self.shared_bytes, "shared"),
            (self.constant_bytes, "constant"),
        ] {
            if bytes > 0 {
                write!(f, ", {bytes} B {kind}")?;
            }
        }
        write!(f, ", blocks up to {}", self.largest_block)?;
        match self.occupancy {
            Some(occupancy) => write!(f, ", {}% occupancy", occupancy.percent),
            None => Ok(()),
        }
    }
}
