//! What a row of the option table holds, and the macro that turns the table into code.

/// A program or library that takes options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    Nvcc,
    Nvrtc,
    Nvvm,
    /// nvcc when it is given PTX, and so only runs `ptxas`.
    Ptxas,
}

impl Tool {
    pub(crate) fn is_run_through_nvcc(self) -> bool {
        matches!(self, Self::Nvcc | Self::Ptxas)
    }
}

/// How one tool is told of one option.
pub(super) enum Spelling {
    /// The arguments. There are none if the option is in force without the tool's help.
    Flags(Vec<String>),
    /// The tool has no such option. Setting it on a source that the tool compiles is an error.
    Lacks,
}

/// A [`Spelling::Flags`] of format strings: `flags!["--ftz={on}"]`.
macro_rules! flags {
    ($($flag:literal),*) => {
        $crate::plan::options::row::Spelling::Flags(vec![$(format!($flag)),*])
    };
}
pub(super) use flags;

/// One option of nvJitLink's.
#[derive(Clone, Copy)]
pub(super) enum LinkFlag {
    /// Such as `-g`.
    Bare(&'static str),
    /// Such as `-ftz=1`.
    Bool(&'static str, bool),
}

impl LinkFlag {
    pub(super) fn name(self) -> &'static str {
        let (Self::Bare(name) | Self::Bool(name, _)) = self;
        name
    }

    pub(super) fn text(self) -> String {
        match self {
            Self::Bare(name) => name.to_owned(),
            Self::Bool(name, on) => format!("{name}={}", u8::from(on)),
        }
    }
}

/// All that is particular to one option.
pub(super) struct Row {
    pub nvcc: Spelling,
    /// Bundles record an option by this spelling, so it must not change once it is released.
    pub nvrtc: Spelling,
    /// libNVVM takes single dashes only.
    pub nvvm: Spelling,
    /// For a source that is already PTX, which nvcc only assembles. It is nvcc's flag if `ptxas`
    /// acts on the option, and `Lacks` if the option acts on C++ or IR.
    pub ptx_input: Spelling,
    /// Link-time optimisation makes the code again, and so must be told of the options that decide
    /// rounding or debug information. It is empty for the rest, which no back end refuses for that.
    pub jit_link: Vec<LinkFlag>,
    /// Whether the type pass gets the option too. Say `true` unless it would get in the way of that
    /// debug compile, as `-lineinfo` and the flags for `ptxas` do. It is needed for any option that
    /// can change what the source means: `fast_math`, for one, defines a macro.
    pub in_type_pass: bool,
    /// The spellings in which users can give a switch or a toggle to `flag`, so that the raw flag
    /// gets `jit_link` and `in_type_pass` too. Leave it empty if those are `vec![]` and `true`,
    /// which is how any unknown flag is treated.
    pub raw_names: &'static [&'static str],
}

impl Row {
    pub(super) fn into_spelling(self, tool: Tool) -> Spelling {
        match tool {
            Tool::Nvcc => self.nvcc,
            Tool::Nvrtc => self.nvrtc,
            Tool::Nvvm => self.nvvm,
            Tool::Ptxas => self.ptx_input,
        }
    }
}

/// Makes the enum `Setting` from the rows, and the macro `setters_from_table!`, which gives a type
/// with a field `options` one method for each.
macro_rules! option_table {
    (
        switches {$(
            $(#[$switch_doc:meta])*
            $switch:ident => $Switch:ident: $switch_row:expr;
        )*}
        toggles {$(
            $(#[$toggle_doc:meta])*
            $toggle:ident($on:ident) => $Toggle:ident: $toggle_row:expr;
        )*}
        values {$(
            $(#[$value_doc:meta])*
            $value:ident($argument:ident: $Argument:ty) => $Value:ident($Held:ty): $value_row:expr;
        )*}
    ) => {
        /// A typed option with its value. A switch has none, since it is here only if it is on.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub(crate) enum Setting {
            $($Switch,)*
            $($Toggle(bool),)*
            $($Value($Held),)*
        }

        impl Setting {
            #[cfg(test)]
            pub(super) const NAMES: &[&str] =
                &[$(stringify!($switch),)* $(stringify!($toggle),)* $(stringify!($value),)*];
            pub(super) const SWITCHES: &[Self] = &[$(Self::$Switch),*];
            pub(super) const TOGGLES: &[fn(bool) -> Self] = &[$(Self::$Toggle),*];

            /// The name of the method that sets it.
            pub(crate) fn name(&self) -> &'static str {
                match self {
                    $(Self::$Switch => stringify!($switch),)*
                    $(Self::$Toggle(_) => stringify!($toggle),)*
                    $(Self::$Value(_) => stringify!($value),)*
                }
            }

            pub(super) fn row(&self) -> Row {
                match self.clone() {
                    $(Self::$Switch => $switch_row,)*
                    $(Self::$Toggle($on) => $toggle_row,)*
                    $(Self::$Value($argument) => $value_row,)*
                }
            }
        }

        macro_rules! setters_from_table {
            () => {
                $(
                    $(#[$value_doc])*
                    pub fn $value(&mut self, $argument: $Argument) -> &mut Self {
                        self.options.set($crate::plan::Setting::$Value($argument.into()));
                        self
                    }
                )*
                $(
                    $(#[$switch_doc])*
                    pub fn $switch(&mut self, on: bool) -> &mut Self {
                        self.options.switch($crate::plan::Setting::$Switch, on);
                        self
                    }
                )*
                $(
                    $(#[$toggle_doc])*
                    pub fn $toggle(&mut self, on: bool) -> &mut Self {
                        self.options.set($crate::plan::Setting::$Toggle(on));
                        self
                    }
                )*
            };
        }
        pub(crate) use setters_from_table;
    };
}
pub(super) use option_table;
