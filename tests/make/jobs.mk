# A real MPI job on two hosts, which are namespaces of this machine. It needs root and iproute2. The
# first run installs MPICH and Open MPI with micromamba.

IN_PRIVATE = unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc

MPI_FOLDER = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xtrace/mpi
MPI_PREFIXES = $(MPI_FOLDER)/mpich $(MPI_FOLDER)/openmpi

.PHONY: mpi-proof
mpi-proof: all $(MPI_PREFIXES:%=%/bin/mpiexec)
	$(IN_PRIVATE) $(PYTHON) tests/jobs/proof.py $(BUILD)/bin/xtrace $(BUILD)/mpi-proof \
		$(MPI_PREFIXES)

# What reading a job takes. JOB_SIZE gives its ranks, and the calls of each.
JOB_SIZE = 1000 200000

.PHONY: bench-ranks
bench-ranks: all
	$(PYTHON) tests/jobs/scale.py $(BUILD)/bin/xtrace $(BUILD)/bench-ranks $(JOB_SIZE)

$(MPI_FOLDER)/%/bin/mpiexec:
	micromamba create --quiet --yes --prefix $(MPI_FOLDER)/$* -c conda-forge python=3.12 mpi4py $*
