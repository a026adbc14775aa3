"""A batch's contents on its device, and in the forms that frameworks take."""
