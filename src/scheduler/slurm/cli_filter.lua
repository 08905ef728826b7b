-- Written by fabvet. Save it as cli_filter.lua beside slurm.conf, and set CliFilterPlugins=lua.
local forbidden = { FORBIDDEN }

function slurm_cli_pre_submit(options, offset)
    local size = tonumber(options["segment"] or "")
    if size and forbidden[size] then
        slurm.log_error("--segment=" .. size .. " is not allowed on this clusterADVICE")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

function slurm_cli_setup_defaults(options, early)
    return slurm.SUCCESS
end

function slurm_cli_post_submit(offset, job_id, step_id)
    return slurm.SUCCESS
end
