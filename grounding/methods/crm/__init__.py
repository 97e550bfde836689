"""CRM, by Huang et al., ICCV 2021."""
