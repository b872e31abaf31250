from cl_core.report.page.whole import write_page

write_page(snakemake.output[0], snakemake.params.studies)
