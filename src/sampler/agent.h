/* The child process that does libgpuwhy's work. A job that uses the library has it in its tree, and
 * it is no part of that job. */
#ifndef GW_SAMPLER_AGENT_H
#define GW_SAMPLER_AGENT_H

#define GW_AGENT_NAME "gpuwhy-agent"
int gw_agent_main(int argc, char **argv);

#endif
