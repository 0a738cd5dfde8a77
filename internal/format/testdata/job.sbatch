#!/bin/sh
#SBATCH --job-name="café"
#SBATCH -N 2 --mem=4G
#SBATCH --time=1:30:00 --mail-type=END
./simulate
