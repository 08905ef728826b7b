//! Loads a C library at run time, so that the program starts on a machine without it.

/// Defines `Library`, with a field for each function, and `Library::load`.
macro_rules! library {
    ($file:literal, $prefix:literal; $($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            #[allow(dead_code, reason = "it keeps the functions loaded")]
            loaded: libloading::Library,
        }

        impl Library {
            fn load() -> Result<Self, String> {
                // SAFETY: the library's initialisers have no preconditions, each signature is that
                // of its header, and the pointers are kept beside the handle that keeps them valid.
                let load = || unsafe {
                    let loaded = libloading::Library::new($file)?;
                    Ok(Self { $($name: *loaded.get(concat!($prefix, stringify!($name)).as_bytes())?,)* loaded })
                };
                load().map_err(|error: libloading::Error| error.to_string())
            }
        }
    };
}

pub(crate) use library;
