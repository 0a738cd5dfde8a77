/* Passes a sum once round the ranks. Each then prints its node and the total. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	int rank, size, sum = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank > 0)
		MPI_Recv(&sum, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	sum += rank + 1;
	if (rank < size - 1)
		MPI_Send(&sum, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
	MPI_Bcast(&sum, 1, MPI_INT, size - 1, MPI_COMM_WORLD);
	printf("%s:%d\n", getenv("SLURMD_NODENAME"), sum);
	return MPI_Finalize();
}
