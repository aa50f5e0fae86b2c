"""Where each quantity stands in the arrays behind ``Observables``. Kernels index them by these numbers."""

# Observables.table has the shape (events, groups, columns). Its groups are sums over a species, then single particles.
LEPTON, PROTONS, NEUTRONS, PIONS, PHOTONS, KAONS, HYPERONS = range(7)
LEADING_PROTON, SECOND_PROTON, LEADING_PION, LEADING_NEUTRON = range(7, 11)
SUMS, GROUPS = 7, 11
COUNT, KINETIC, ENERGY, PX, PY, PZ = range(6)
COLUMNS = 6
MOMENTUM = slice(PX, PZ + 1)

# A row of Observables.particle_rows has the particle's kind in place of the count, and three more columns.
KIND = COUNT
CHARGE, IS_CONTAINED, HAS_MICHEL = range(COLUMNS, COLUMNS + 3)
PARTICLE_COLUMNS = COLUMNS + 3

# The columns of Observables.per_event.
IS_MUON, LEPTON_IS_CONTAINED, LEPTON_HAS_MICHEL, HADRONIC_MICHELS = range(4)
STRAY_CHARGE, HADRONIC_CHARGE, HADRONIC_ENERGY, VISIBLE_ENERGY = range(4, 8)
EVENT_COLUMNS = 8
