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

/// Whether the compile that finds the kernels' types is given an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TypePass {
    /// The safe choice: the option may change what the source means, if only through a macro.
    Needs,
    /// The option concerns only machine code or debug information.
    Omits,
}

/// All that is particular to one option.
pub(super) struct Row {
    pub nvcc: Spelling,
    /// Bundles record an option by this spelling, so it must not change once it is released.
    pub nvrtc: Spelling,
    /// libNVVM takes single dashes only.
    pub nvvm: Spelling,
    /// nvcc's flag again if `ptxas` acts on it, and `Lacks` otherwise.
    pub ptxas: Spelling,
    /// What link-time optimisation must be told: a name, and perhaps a value that is 0 or 1.
    pub jit_link: Vec<(&'static str, Option<bool>)>,
    pub type_pass: TypePass,
    /// The raw flags that mean this switch or toggle. One that is listed here has the row's effect
    /// on link-time optimisation and the type pass, as if the method had been called.
    pub raw_names: &'static [&'static str],
}

impl Row {
    pub(super) fn into_spelling(self, tool: Tool) -> Spelling {
        match tool {
            Tool::Nvcc => self.nvcc,
            Tool::Nvrtc => self.nvrtc,
            Tool::Nvvm => self.nvvm,
            Tool::Ptxas => self.ptxas,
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
